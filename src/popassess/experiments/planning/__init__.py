"""From a study and a site to the runs that they ask for."""
