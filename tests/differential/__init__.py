"""The differential tester: every method on random models whose optimum is known without cliquecut."""
