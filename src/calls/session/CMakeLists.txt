cordon_layer(session USES config report remote LINKS ${CORDON_SQLITE})
