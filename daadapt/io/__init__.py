"""Reading and writing users' files. No mathematics lives here."""
