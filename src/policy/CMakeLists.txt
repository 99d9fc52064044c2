cordon_layer(policy FOR_SPEED USES protocol)
