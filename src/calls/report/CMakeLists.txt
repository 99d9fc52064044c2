cordon_layer(report USES policy)
