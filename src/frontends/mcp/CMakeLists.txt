cordon_layer(mcp USES tools rpc)
