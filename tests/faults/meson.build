program = executable('faults', 'executors.c', 'pools.c', 'runner.c', rig_resources, dependencies: rig)

foreach world : ['host'] + simulated_worlds
  test('faults', program, args: world, suite: [world, 'faults'], kwargs: test_settings)
endforeach
test('lasting_faults', program, args: ['simulated-cuda', 'lasting'], suite: ['simulated-cuda', 'faults'],
     kwargs: test_settings)
