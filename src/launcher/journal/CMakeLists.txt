cordon_layer(journal FOR_SPEED USES base)
