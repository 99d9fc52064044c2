cordon_layer(capi USES runner tools)
target_compile_definitions(cordon_capi PRIVATE CORDON_VERSION="${PROJECT_VERSION}")
