cordon_layer(policy USES base)
