cordon_layer(tools USES runner report)
