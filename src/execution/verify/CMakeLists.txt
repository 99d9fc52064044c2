cordon_layer(verify USES sandbox)
