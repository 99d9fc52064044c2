cordon_layer(key_filter USES base)
