def call(function):
    function()
    return 1
