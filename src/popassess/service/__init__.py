"""What a user can do, as plain functions: analyse, publish, approve, deliver and compare."""
