cordon_layer(environment USES files sandbox)
