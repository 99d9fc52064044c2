cordon_layer(environment USES config files sandbox)
