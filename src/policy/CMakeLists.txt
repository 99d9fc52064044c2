cordon_layer(policy USES protocol)
