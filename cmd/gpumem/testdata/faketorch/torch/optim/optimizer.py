hooks = []
register_optimizer_step_post_hook = hooks.append
