"""The steps of `predict`: learning the rules that its options ask for, then scoring rows."""
