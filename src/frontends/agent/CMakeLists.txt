cordon_layer(agent USES runner config)
