# Atari 100k, with the paper's network and settings (the defaults of this agent_name).
agent_name: atari_agent
env:
  game: Pong
