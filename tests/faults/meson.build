program = executable('faults', 'executors.c', 'pools.c', 'runner.c', rig_resources, dependencies: rig)

# They are the longest, so they start first.
foreach world : ['host'] + simulated_worlds
  test('faults', program, args: world, suite: [world, 'faults'], priority: 1, kwargs: test_settings)
endforeach
test('lasting_faults', program, args: ['simulated-cuda', 'lasting'], suite: ['simulated-cuda', 'faults'],
     priority: 1, kwargs: test_settings)
