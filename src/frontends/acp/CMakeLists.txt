cordon_layer(acp USES mcp rpc tools)
