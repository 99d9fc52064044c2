cordon_layer(rpc USES report)
