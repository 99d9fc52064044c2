cordon_layer(journal USES base)
