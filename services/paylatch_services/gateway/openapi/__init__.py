"""What /openapi.json says, written so that the types generated from it are right."""
