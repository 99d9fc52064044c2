cordon_suite(git cordon_policy)
