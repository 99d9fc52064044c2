cordon_suite(sessions cordon_runner)
