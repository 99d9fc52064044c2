cordon_layer(launcher USES journal protocol LINKS Threads::Threads)

add_executable(cordon_launch_program main.cpp)
target_link_libraries(cordon_launch_program PRIVATE cordon_launcher)
cordon_program(cordon_launch_program cordon-launch)
