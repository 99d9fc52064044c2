cordon_layer(undo USES status policy protocol journal)
