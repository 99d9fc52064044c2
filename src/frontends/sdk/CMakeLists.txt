cordon_layer(sdk USES tools rpc)
