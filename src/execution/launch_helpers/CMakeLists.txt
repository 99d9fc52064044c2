cordon_layer(launch_helpers USES system)
