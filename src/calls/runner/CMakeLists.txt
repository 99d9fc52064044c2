cordon_layer(runner USES approval shell)
