cordon_layer(compat USES config launcher sandbox)
