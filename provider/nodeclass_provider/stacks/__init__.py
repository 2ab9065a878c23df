"""Operations on the stacks of a Pulumi project, from outside its program. None of them runs `pulumi up`."""
