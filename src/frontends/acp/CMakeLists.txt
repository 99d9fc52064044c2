cordon_layer(acp USES rpc runner)
