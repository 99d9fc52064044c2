cordon_layer(session USES config report sandbox LINKS ${CORDON_SQLITE})
