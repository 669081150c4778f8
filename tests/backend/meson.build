program = executable('test_queue_settings', 'test_queue_settings.c',
  c_args: '-DDRIVER_STUB="@0@"'.format(simulated_driver.full_path()),
  dependencies: [rig, dl],
)
nvidia_worlds = ['simulated-cuda', 'cuda'] + (hip_platform == 'nvidia' ? ['hip'] : [])
foreach name, worlds : {
  'requested_queues_are_used_and_really_there': nvidia_worlds,
  'default_count_is_never_promised_on': nvidia_worlds,
  'inherited_count_of_one_is_kept_and_refuses_isolation': nvidia_worlds,
  'fewer_copy_queues_lower_the_cap': nvidia_worlds,
  'one_wrong_count_of_queues_is_not_reported': ['simulated-cuda'],
  'request_is_refused_once_another_library_has_started_the_runtime': ['simulated-cuda', 'cuda'],
  'amd_with_priorities_needs_no_cap': ['simulated-hip'],
  'amd_told_to_ignore_priorities_is_refused': ['simulated-hip'],
  'amd_that_ignores_priorities_by_default_is_refused': ['simulated-hip'],
  'amd_instinct_is_not_given_more_queues_than_it_runs_at_once': ['simulated-hip'],
  'amd_radeon_is_not_given_more_queues_than_it_runs_at_once': ['simulated-hip'],
  'amd_pool_is_capped_when_the_variable_allows_too_many_queues': ['simulated-hip'],
  'amd_queue_variable_is_read_as_the_runtime_reads_it': ['simulated-hip'],
  'amd_priority_variable_is_read_as_the_runtime_reads_it': ['simulated-hip'],
  'host_is_capped_only_when_given_a_count': ['host'],
}
  foreach world : worlds
    # Another process's turn on the GPU would look like a lack of queues.
    test(name, program, args: [world, name], kwargs: settings_in[world])
  endforeach
endforeach

program = executable('test_other_devices', 'test_other_devices.c', dependencies: rig)
foreach name, worlds : {
  'reset_is_noticed_though_cuda_11_starts_the_next_context_late': ['simulated-cuda'],
  'thread_that_waits_for_an_event_leaves_the_runtime_alone_at_exit': ['simulated-hip'],
  'managed_memory_is_usable_beside_a_kernel_without_concurrent_access': simulated_worlds,
  'partitions_leave_no_die_empty_on_mi300x': ['simulated-hip'],
  'partitions_leave_no_die_empty_on_mi300a': ['simulated-hip'],
  'partitions_leave_no_die_empty_on_mi355x': ['simulated-hip'],
}
  foreach world : worlds
    test(name, program, args: [world, name], kwargs: settings_in[world])
  endforeach
endforeach

if not is_instrumented
  test('old_headers', find_program('check_old_headers.sh'), suite: 'once', timeout: 120)
endif

program = executable('test_event_streams', 'test_event_streams.c', dependencies: rig)
foreach world : gpu_worlds
  test('event_streams', program, args: world, kwargs: settings_in[world])
endforeach
