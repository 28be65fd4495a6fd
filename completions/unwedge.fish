complete --keep-order --exclusive --command unwedge --arguments "(UNWEDGE_COMPLETE=fish unwedge -- (commandline --current-process --tokenize --cut-at-cursor) (commandline --current-token))"
