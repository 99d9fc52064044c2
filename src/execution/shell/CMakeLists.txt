cordon_layer(shell USES environment)
