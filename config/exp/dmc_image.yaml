# DeepMind Control from pixels, with the paper's network.
# ../recipe/dmc_image.yaml is the table of its settings.
agent_name: dmc_image_agent
env:
  game: cartpole_swingup
