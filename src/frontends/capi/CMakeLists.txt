cordon_layer(capi USES approval sandbox)
target_compile_definitions(cordon_capi PRIVATE CORDON_VERSION="${PROJECT_VERSION}")
