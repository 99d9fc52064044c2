cordon_layer(shell USES files sandbox)
