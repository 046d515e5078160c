// RUN: litemill opt %s --split-input-file

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{its operands are float32 and int32}}
  %0 = "tf.AddV2"(%x, %i) : (tensor<2xf32>, tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{don't broadcast}}
  %0 = "tf.Mul"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{it has 2 results, not 1}}
  %0 = "tf.TopKV2"(%x, %i) : (tensor<2xf32>, tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{must be a resource}}
  %0 = "tf.ReadVariableOp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{there is no function `gone`}}
  %0 = "tf.If"(%i) {then_branch = @gone, else_branch = @gone} : (tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{yielded value 0 is tensor<i32>}}
  %0 = "tf.IfRegion"(%i) ({ "tf.Yield"(%x) : (tensor<2xf32>) -> () }, { "tf.Yield"(%i) : (tensor<i32>) -> () }) : (tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{must stand directly in a `tf_executor.graph`}}
  %0 = tf_executor.island wraps "tf.NoOp"() : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+2 {{can't stand directly in a `tf_executor.graph`}}
  tf_executor.graph {
    "tf.NoOp"() : () -> ()
    tf_executor.fetch
  }
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{its data before its control tokens}}
  %0 = tf_executor.graph {
    %c = tf_executor.island wraps "tf.NoOp"() : () -> ()
    tf_executor.fetch %c, %x : !tf_executor.control, tensor<2xf32>
  }
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{has 3 inputs for 2 replicas}}
  tf_device.replicate([%x, %x, %x] as %y: tensor<2xf32>) {n = 2 : i32} { tf_device.return }
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{must list a device for each replica}}
  tf_device.replicate {n = 2 : i32, devices = {CORE = ["/TPU:0"]}} { tf_device.return }
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{the attribute `device` is missing}}
  "tf_device.launch"() ({ tf_device.return }) : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{expected 1 yielded values, found 0}}
  %0 = "tf_device.parallel_execute"() ({ tf_device.return }, { tf_device.return }) : () -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{must stand in a `tfg.graph`}}
  %0 = "tfg.NoOp"() : () -> !tf_type.control
  return
}
