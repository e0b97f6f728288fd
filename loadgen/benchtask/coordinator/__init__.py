"""Pure decisions about what runs next, shared by local runs and the operator."""
