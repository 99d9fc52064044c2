cordon_layer(sandbox USES policy protocol undo)
