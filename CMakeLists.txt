cmake_minimum_required(VERSION 3.20)
project(pointsec_ros)

option(POINTSEC_MESSAGES_ONLY "Build the messages alone, to go beside a pip install" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Classes.msg msg/Protected.msg msg/Totals.msg
  DEPENDENCIES std_msgs)

if(NOT POINTSEC_MESSAGES_ONLY)
  # After the generator, so that the real __init__.py replaces its empty one.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
    PATTERN __pycache__ EXCLUDE PATTERN *.pyc EXCLUDE)
endif()

foreach(node protect_node decrypt_node classify_node purify_node)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
