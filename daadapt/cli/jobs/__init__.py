"""The work behind the larger verbs. A verb imports its job only when it runs."""
