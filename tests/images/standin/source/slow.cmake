message(STATUS "Configuring slowly")
execute_process(COMMAND sleep 1)
