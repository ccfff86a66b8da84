"""What a study folder records about its jobs, so that any process can carry on."""
