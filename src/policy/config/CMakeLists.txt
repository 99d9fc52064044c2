cordon_layer(config USES policy protocol)
