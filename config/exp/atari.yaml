# Atari 100k, with the paper's network. ../recipe/atari.yaml is the table of its settings.
agent_name: atari_agent
env:
  game: Pong
