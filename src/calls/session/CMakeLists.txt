cordon_layer(session USES config report LINKS ${CORDON_SQLITE})
