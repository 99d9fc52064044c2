cordon_layer(approval USES session)
