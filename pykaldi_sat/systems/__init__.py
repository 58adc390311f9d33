"""Each family of systems, defined once: its settings, training, enrolment and scoring."""
