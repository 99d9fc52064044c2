cordon_layer(files USES policy caches)
