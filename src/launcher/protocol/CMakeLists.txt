cordon_layer(protocol USES base)
