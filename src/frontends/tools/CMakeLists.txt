cordon_layer(tools USES approval shell report)
